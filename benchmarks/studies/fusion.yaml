# Do other languages' adapters help Mboshi? Run with: isogloss compare fusion.yaml --data CORPORA -o RESULTS
test: mboshi/test.csv
seeds: [0]
baseline: one adapter
metric: cer

sources:
  lingala: &source
    train: lingala/train.csv
    dev: lingala/dev.csv
    tune: adapters
    epochs: 16
    head_share: 0.75
    greedy: true
    arguments: {speeds: [1]}
  swahili: {<<: *source, train: swahili/train.csv, dev: swahili/dev.csv, target_minutes: 15}
  yoruba: {<<: *source, train: yoruba/train.csv, dev: yoruba/dev.csv, target_minutes: 15}

# Every system starts its context layers from Lingala's, as fusion does by default.
shared: {train: mboshi/train-20min.csv, dev: mboshi/dev.csv, context_from: lingala, epochs: 60, greedy: true}

systems:
  head only: {tune: head, arguments: {int8_cache: false}}  # the same features as the others
  one adapter: {tune: adapters, seeds: [0, 1, 2]}
  frozen sources: {fuse: &all [lingala, swahili, yoruba], config: {freeze_adapters: true}}
  fusion: {fuse: *all, seeds: [0, 1, 2]}

  # The manual's table leaves these out. Choose with --only.
  unshared sites: {tune: adapters, config: {share_adapter_sites: false}}
  one wide adapter: {tune: adapters, config: {adapter_size: 192}}
  untrained adapters: {tune: adapters, config: {num_adapters: 3}}
  averaged weights: {fuse: *all, config: {num_adapters: 1}}
  attention fusion: {fuse: *all, config: {fusion: attention, freeze_adapters: true}}
  LoRA: {tune: lora, tuned_layers: 2, head_share: 0.9}
  full fine-tuning: {tune: full, head_share: 0.9}
