# Does a donor help a tuned encoder, against the target alone for as many steps?
# Run with: isogloss compare tuned-donors.yaml --data CORPORA -o RESULTS
test: mboshi/test.csv
seeds: [0, 1, 2]
subsets: [5]
shared:
  train: mboshi/train-20min.csv
  dev: mboshi/dev.csv
  encoder: openai/whisper-tiny
  layers: 3
  tune: full
  max_steps: 700
  greedy: true
systems:
  alone:
  Lingala bias: {donors: lingala/train.csv}
  Lingala none: {donors: lingala/train.csv, conditioning: none}
  Lingala tag: {donors: lingala/train.csv, conditioning: tag}
