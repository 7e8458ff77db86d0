"""One folder an engine, and the shared code that reads what each declares. `engine.py` lists the declarations."""
