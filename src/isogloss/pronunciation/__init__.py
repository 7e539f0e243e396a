"""Which characters sound alike, learned from speech, and the repair of hotwords with that."""
