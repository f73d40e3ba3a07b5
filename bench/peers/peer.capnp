@0x8df85e7a538009f0;

interface Peer {
  exchange @0 (bytes :Data) -> (bytes :Data);
}
