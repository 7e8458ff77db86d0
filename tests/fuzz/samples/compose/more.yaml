services:
  cache: {image: redis}
