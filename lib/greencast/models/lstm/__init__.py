"""The LSTM, its two training backends and its swarm-tuned variants."""
