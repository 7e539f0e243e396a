# Does tuning the encoder pay, and are adapters as good as full fine-tuning?
# Run with: isogloss compare tuning.yaml --data CORPORA -o RESULTS
test: mboshi/test.csv
seeds: [0, 1, 2]
metric: cer
shared:
  train: mboshi/train-20min.csv
  dev: mboshi/dev.csv
  encoder: openai/whisper-tiny
  layers: 3
  epochs: 24
  greedy: true
systems:
  head: {tune: head}
  adapter: {tune: adapters, head_share: 0}
  full: {tune: full}
  wide adapter: {tune: adapters, config: {adapter_size: 192}, seeds: [0]}
  # These take about as long as the adapter, and as the plan with time to spare.
  longer head: {tune: head, epochs: 80, seeds: [0]}
