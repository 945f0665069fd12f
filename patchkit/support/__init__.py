"""What every layer needs: files, trees, journalled writes, locks, the cache, processes and YAML."""
