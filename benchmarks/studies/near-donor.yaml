# Does a near donor with many voices help a tuned encoder? The target is southern Vietnamese, and the donor northern.
# Run with: python benchmarks/split_dialects.py VIETNAMESE/{train,dev,test}.csv -o TABLES
#           isogloss compare near-donor.yaml --data TABLES -o RESULTS
test: South/test.csv
seeds: [0, 1, 2]
subsets: [5]
shared:
  train: South/train.csv
  dev: South/dev.csv
  encoder: openai/whisper-tiny
  layers: 3
  tune: full
  max_steps: 500
  greedy: true
systems:
  alone:
  North bias: {donors: North/train.csv}
  North none: {donors: North/train.csv, conditioning: none, seeds: [0]}
  North tag: {donors: North/train.csv, conditioning: tag, seeds: [0]}
