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
