# The report's page is real files, put together and embedded as text.
page = fs.read('report.html')
page = page.replace('<link rel="stylesheet" href="report.css">', '<style>\n' + fs.read('report.css') + '</style>')
foreach script : ['elements.js', 'listing.js', 'layout.js', 'graph.js', 'facts.js', 'report.js']
  page = page.replace('<script src="@0@">'.format(script), '<script>\n' + fs.read(script))
endforeach
embedded_page = configure_file(input: 'page.cpp.in', output: 'page.cpp', configuration: {'PAGE': page})
