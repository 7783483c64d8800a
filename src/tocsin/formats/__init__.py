"""The readable text of web pages and PDF files."""
