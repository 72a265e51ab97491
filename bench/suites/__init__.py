"""Each module is a suite: a dict CASES of name -> function(bench)."""
