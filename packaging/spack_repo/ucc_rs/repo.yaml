repo:
  namespace: ucc_rs
  api: v2.0
