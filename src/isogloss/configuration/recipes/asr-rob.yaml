recipe: joint-respin
config: {system: asr-rob}
