from webhook.audit.finding import Rule

RULE = Rule("unreadable", "high", "What could not be read was not audited.")
