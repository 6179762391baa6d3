"""Models and the web page on the Hugging Face Hub."""
