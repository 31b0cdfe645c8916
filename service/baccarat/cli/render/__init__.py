"""HTML, spreadsheets and progress."""
