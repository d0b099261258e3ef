-- A synchronous commit that writes something also puts every earlier commit on disk.
UPDATE bookmark SET position = position WHERE incarnation = $1
RETURNING position, set_config('synchronous_commit', 'on', true)
