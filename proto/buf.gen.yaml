# TypeScript. For Go, whose code needs an import path, see buf.gen.go.yaml.
version: v2
clean: true
plugins:
  - local: [npx, --yes, "@bufbuild/protoc-gen-es@2.13.0"]
    out: ../dist/gen
    opt: [target=ts, import_extension=js]
