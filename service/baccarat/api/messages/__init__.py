"""The house's values as protobuf messages, and back."""
