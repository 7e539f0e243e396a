# Does the dialect branch carry over to new voices, and does its feedback help recognition? The head is a small one.
# Run with: isogloss compare dialect_voices.yaml --data CORPORA -o RESULTS
test: vietnamese/test.csv
seeds: [0, 1, 2]
baseline: Our branch
metric: cer
shared:
  train: vietnamese/train.csv
  dev: vietnamese/dev.csv
  model: joint
  layers: 16
  epochs: 4
  greedy: true
  arguments: {speeds: [1], int8_cache: true, save_steps: 0.5}
  config:
    mean_readout: false
    context_size: 64
    context_layers: 2
    conformer_feed_forward: 64
    decoder_feed_forward: 64
    feedback_feed_forward: 64
    middle_loss_weight: 0
    dropout: 0
    mix_dropout: 0
    channel_mask_prob: 0
    time_mask_prob: 0
systems:
  Our branch:
  # The readout is fitted after the last step, so it changes no transcript.
  Readout and no feedback: {config: {mean_readout: true, feed_back_dialect: false}}
  Paper branch:
    config: {bottleneck_input: conformer, embedding_residual: false, pool_speech: false, balance_speakers: false}
