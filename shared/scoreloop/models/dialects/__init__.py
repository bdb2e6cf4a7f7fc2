"""How each kind of model is asked, and how its reply is read."""
