recipe: joint-respin
config: {system: asr-bn}
