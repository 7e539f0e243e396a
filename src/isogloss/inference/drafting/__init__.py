"""From recognised words to a draft: utterances, speakers, capitals and punctuation."""
