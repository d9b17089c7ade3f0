"""Both ends of a pull: offering this store's sessions, and taking in another's. The client carries all between them."""
