recipe: joint-respin
config: {system: asr-did-aux}
