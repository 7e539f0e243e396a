# Do adapters help the default encoder, with 90 minutes of speech?
# Run with: isogloss compare tuning-w2v-bert.yaml --data CORPORA -o RESULTS
test: mboshi/test.csv
seeds: [0]
metric: cer
shared:
  train: mboshi/train.csv
  dev: mboshi/dev.csv
  layers: 4
  epochs: 6
  greedy: true
  arguments: {speeds: [1], int8_cache: true}
systems:
  head: {tune: head}
  adapter: {tune: adapters, head_share: 0.67}
