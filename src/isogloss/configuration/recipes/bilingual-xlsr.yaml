# Bilingual fine-tuning as in arXiv 2606.17820. With --conditioning bias it is the paper's given-language model.
encoder: facebook/wav2vec2-xls-r-1b
layers: all
tune: full
conditioning: tag
equal_utterances: 3000
donor_weight: .inf  # every donor row in every epoch
epochs: 50
greedy: true
config:
  mix_layers: null
  pool_tags: false
  dropout: 0
arguments:
  learning_rate: 8e-5
  encoder_learning_rate: 8e-5
  batch_utterances: 8
  gradient_accumulation_steps: 16
  donor_fade: 0
  speeds: [1.0]
  # The paper does not state the rest.
  warmup_steps: 0.1
  weight_decay: 0
  adam_beta2: 0.999
  activation_checkpointing: true
