"""What people call the keys of `evaluate`'s scores."""

RATES = {
    "cer": "CER",
    "wer": "WER",
    "b_wer": "B-WER",
    "u_wer": "U-WER",
    "b_cer": "B-CER",
    "u_cer": "U-CER",
    "hotword_precision": "Hotword precision",
    "hotword_recall": "Hotword recall",
    "hotword_f1": "Hotword F1",
    "language_accuracy": "Language accuracy",
    "dialect_accuracy": "Dialect accuracy",
    "dialect_balanced_accuracy": "Balanced dialect accuracy",
}
GROUPS = {
    "by_speaker": "Speaker",
    "by_language": "Language",
    "by_language_recognised": "With the language",
    "by_dialect": "Dialect",
    "by_dialect_recognised": "With the dialect",
}
