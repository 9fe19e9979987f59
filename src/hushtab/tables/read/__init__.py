"""Files and frames, as tables whose rows can be streamed."""
