"""The models that an audit can attack."""
