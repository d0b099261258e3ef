SELECT max(block) FROM slices WHERE block < $1
