"""Evidence as people hand it in: receipts, replies, evidence files and exports."""
