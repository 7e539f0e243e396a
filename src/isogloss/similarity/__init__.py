"""How near one language is to another: by word lists (LDND) or by sound (ATDS)."""
