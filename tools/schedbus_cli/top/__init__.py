"""`schedbus top`: `feed` knows, `fleet` and the text modules decide, and `app` shows."""
