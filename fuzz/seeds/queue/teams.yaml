teams:
  vision: {gpus: 16, max_priority: 10, users: {ana: 0123456789abcdef0123}}
  ops:
    admin: true
    users:
      - ben: fedcba98765432100123
