recipe: joint-respin
config: {system: base-asr}
