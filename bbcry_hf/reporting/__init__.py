"""Tables, templates and wording for people."""
