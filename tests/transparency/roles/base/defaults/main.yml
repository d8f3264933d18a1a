base_word: base
