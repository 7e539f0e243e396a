# Do other languages' adapters help Mboshi? Run with: isogloss compare fusion.yaml --data CORPORA -o RESULTS
test: mboshi/test.csv
seeds: [0]
subsets: [5]
baseline: one adapter
metric: cer

sources:
  lingala: &source
    train: lingala/train.csv
    dev: lingala/dev.csv
    encoder: openai/whisper-tiny
    tune: adapters
    target_minutes: 20
    epochs: 16
    head_share: 0.5
    greedy: true
    arguments: {speeds: [1]}
  swahili: {<<: *source, train: swahili/train.csv, dev: swahili/dev.csv}

# Every system starts its context layers from Lingala's, as fusion does by default.
shared:
  train: mboshi/train-20min.csv
  dev: mboshi/dev.csv
  context_from: lingala
  epochs: 24
  greedy: true

systems:
  one adapter: {tune: adapters, seeds: [0, 1, 2]}
  fusion: {fuse: &all [lingala, swahili], seeds: [0, 1, 2]}
  one adapter with 20 minutes: {tune: adapters, subsets: [all], epochs: 12, baseline: one adapter with 20 minutes}
  fusion with 20 minutes: {fuse: *all, subsets: [all], epochs: 12, baseline: one adapter with 20 minutes}
  head only: {tune: head}
  frozen sources: {fuse: *all, config: {freeze_adapters: true}}
  averaged weights: {fuse: *all, config: {num_adapters: 1}}
  attention fusion: {fuse: *all, config: {fusion: attention, freeze_adapters: true}}
  untrained adapters: {tune: adapters, config: {num_adapters: 2}}
  one wide adapter: {tune: adapters, config: {adapter_size: 128}}
  unshared sites: {tune: adapters, config: {share_adapter_sites: false}}
  full fine-tuning: {tune: full}
