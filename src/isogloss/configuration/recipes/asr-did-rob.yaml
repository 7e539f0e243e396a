recipe: joint-respin
config: {system: asr-did-rob, roberta_feed_forward: 3072}
