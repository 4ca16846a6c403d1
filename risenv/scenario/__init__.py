"""What is deployed and how the UE moves: the tables of a configuration that describe real things."""
