"""Getting the log cosigned by witnesses, and finding what they cosigned."""
