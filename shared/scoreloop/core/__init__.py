"""Words that every layer shares: config, messages, the row schema, errors and topology."""
