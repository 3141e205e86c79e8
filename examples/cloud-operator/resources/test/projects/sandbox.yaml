description: Where changes are tried first
members:
  alice: [member, reader]
