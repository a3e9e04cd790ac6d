from expert.engine.advice_text import advice_text as advice_text  # TEMPORARY
