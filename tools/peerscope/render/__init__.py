"""From analyses to text, JSON, HTML, pictures and the files of other tools."""
