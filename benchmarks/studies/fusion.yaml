test: mboshi/test.csv
sources:
  lingala: &source
    {train: lingala/train.csv, dev: lingala/dev.csv, tune: adapters, epochs: 20, head_share: 0.7, greedy: true, arguments: {speeds: [1], encoder_learning_rate: 3e-3}}
  swahili: {<<: *source, train: swahili/train.csv, dev: swahili/dev.csv}
  yoruba: {<<: *source, train: yoruba/train.csv, dev: yoruba/dev.csv}
shared: {train: mboshi/train-20min.csv, dev: mboshi/dev.csv, epochs: 60, greedy: true}
systems:
  one adapter: {context_from: lingala, tune: adapters}
