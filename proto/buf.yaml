version: v2
lint:
  use:
    - STANDARD
    - COMMENTS
  ignore_only:
    # These names are the reasons as they are sent.
    ENUM_VALUE_PREFIX:
      - baccarat/v1/errors.proto
breaking:
  use:
    - FILE
