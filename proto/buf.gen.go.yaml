# Go's messages and Connect clients, for the module that holds proto/. Run this at the module's top:
#
#   buf generate proto --template proto/buf.gen.go.yaml
version: v2
managed:
  enabled: true
  override:
    # Your module's path, followed by the plugins' `out`.
    - file_option: go_package_prefix
      value: casino/gen
plugins:
  - local: [go, tool, protoc-gen-go]
    out: gen
    opt: paths=source_relative
  - local: [go, tool, protoc-gen-connect-go]
    out: gen
    opt: [paths=source_relative, simple]
