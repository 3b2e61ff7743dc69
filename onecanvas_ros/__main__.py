from onecanvas_ros.cli import main

main()
