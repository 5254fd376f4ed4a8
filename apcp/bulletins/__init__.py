"""Mail, reports and CAP messages."""
