repo:
  namespace: peerscope
