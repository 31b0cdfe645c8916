"""The ports: gRPC, Connect, gRPC-Web and the pages."""
