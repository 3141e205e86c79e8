description: The web shop
members:
  alice: [member, reader]
  bob: [reader]
quotas:
  cores: 32
  ram: 65536
