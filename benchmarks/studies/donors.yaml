# Does a donor language help Mboshi? Run with: isogloss compare donors.yaml --data CORPORA -o RESULTS
test: mboshi/test.csv
seeds: [0, 1, 2]
subsets: [5]
shared:
  train: mboshi/train-20min.csv
  dev: mboshi/dev.csv
  layers: 12
  epochs: 80
  greedy: true
  arguments: {int8_cache: false}
systems:
  alone:
  Lingala: {donors: lingala/train.csv}
  Swahili: {donors: swahili/train.csv}
  Yoruba: {donors: yoruba/train.csv}
  # Lingala had the lowest dev CER.
  Lingala none: {donors: lingala/train.csv, conditioning: none}
  Lingala tag: {donors: lingala/train.csv, conditioning: tag}
  all alone: &all {subsets: [all], seeds: [0], epochs: 40, baseline: all alone}
  all with Lingala: {<<: *all, donors: lingala/train.csv}
