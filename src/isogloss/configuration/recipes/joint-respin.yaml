# Joint recognition and dialect identification at the sizes of arXiv 2607.02862: its full system, ASR-BN-ROB.
# The paper's encoder is IndicWav2Vec base, pre-trained only. This one has the same shape; --encoder replaces it.
model: joint
encoder: facebook/wav2vec2-base
layers: 11
tune: head
epochs: 70
greedy: true
config:
  system: asr-bn-rob
  mix_layers: [-5, -4, -3, -2, -1]
  standardize_layers: false
  mix_by_channel: false
  mix_dropout: 0
  channel_mask_prob: 0
  dropout: 0.1
  front: conv2d
  context_size: 256
  conformer_layers: 8
  conformer_feed_forward: 1024
  conformer_kernel: 31
  decoder_layers: 6
  decoder_feed_forward: 2048
  dialect_size: 64
  dialect_layers: 2
  roberta_feed_forward: 256
  roberta_positions: 4096
  feedback_feed_forward: 1024
  feedback_residual: false
  ctc_weight: 0.3
  dialect_weight: 5
  balance_dialects: false
  balance_speakers: false
  bottleneck_input: conformer
  embedding_residual: false
  pool_speech: false
  mean_readout: false
  search: joint
arguments:
  learning_rate: 0.002
  lr_scheduler_type: inverse_sqrt
  warmup_steps: 15000
  weight_decay: 1e-6
  adam_beta2: 0.999
  max_grad_norm: 5
  batch_seconds: 375
  speeds: [0.9, 1.0, 1.1]
  noise_warmup_epochs: 0
  save_strategy: epoch
  metric_for_best_model: decoder_accuracy
  patience: 5
  averaged_checkpoints: 5
