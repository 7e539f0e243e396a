# What do the paper's blocks add? dialect_voices.yaml sets its dialect branch against ours.
# Run with: isogloss compare dialects.yaml --data CORPORA -o RESULTS
test: vietnamese/test.csv
seeds: [0]
baseline: Base-ASR
metric: cer
shared:
  train: vietnamese/train.csv
  dev: vietnamese/dev.csv
  model: joint
  layers: 16
  epochs: 12
  greedy: true
  arguments: {speeds: [1], int8_cache: false}
systems:
  Base-ASR: {config: {system: base-asr}}
  ASR-DID: {config: {system: asr-did}}
  ASR-BN-ROB with the readout:
    config: &paper {bottleneck_input: conformer, embedding_residual: false, pool_speech: false, balance_speakers: false}
  ASR-BN: {config: {<<: *paper, system: asr-bn, mean_readout: false}}
  ASR-ROB: {config: {<<: *paper, system: asr-rob, mean_readout: false}}
  ASR-BN-ROB: {config: {<<: *paper, system: asr-bn-rob, mean_readout: false}}
  CTC model: {model: ctc, config: {mix_layers: [11, 13, 16]}}    # the joint model's layers
